output "host" { value = "${var.prefix}.internal" }
