variable "prefix" { type = string }
variable "subnets" { type = list(string) }
variable "password" { type = string }

resource "terraform_data" "server" {
  triggers_replace = { engine = "postgres-16" }
}

resource "terraform_data" "access" {
  input = { subnets = var.subnets, password = var.password }
}
