output "url" { value = "https://${var.prefix}.example.org" }
