variable "prefix" { type = string }
variable "cidr" { type = string }

# terraform_data is built in, so no provider is downloaded and nothing real is made.
resource "terraform_data" "subnet" {
  input = { name = var.prefix, cidr = cidrsubnet(var.cidr, 8, 0) }
}
