variable "prefix" { type = string }
variable "subnet" { type = string }
variable "replicas" { type = number }

resource "terraform_data" "server" {
  count = var.replicas
  input = { name = "${var.prefix}-${count.index}", address = cidrhost(var.subnet, 10 + count.index) }
}
