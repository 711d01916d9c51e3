variable "prefix" { type = string }
variable "network" { type = string }
variable "database_url" { type = string }

resource "terraform_data" "deployment" {
  input = { network = var.network, database_url = var.database_url }
}
