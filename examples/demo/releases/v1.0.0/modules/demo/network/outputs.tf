output "name" { value = var.prefix }
output "subnets" { value = terraform_data.subnet[*].input }
