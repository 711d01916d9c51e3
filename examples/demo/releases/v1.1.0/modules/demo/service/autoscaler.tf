resource "terraform_data" "autoscaler" {
  input = { min = 2, max = 6 }
}
