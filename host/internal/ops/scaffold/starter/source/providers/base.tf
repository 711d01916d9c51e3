# Every step's provider.tf starts from this file. terrace fills in both blocks.
terraform {
  backend "TYPE" {}
  required_providers {}
}
