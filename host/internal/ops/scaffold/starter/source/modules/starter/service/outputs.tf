output "addresses" { value = terraform_data.server[*].input.address }
