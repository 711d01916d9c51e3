// Package frontend holds the front ends, which turn a config, unit documents or a
// Terragrunt repository into the steps of a rollout. Its tests take them through one, in process.
package frontend
