output "subnet" { value = terraform_data.subnet.input.cidr }
