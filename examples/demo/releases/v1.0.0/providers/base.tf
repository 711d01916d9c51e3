terraform {
  required_version = ">= 1.5"
  backend "TYPE" {}
  required_providers {}
}
