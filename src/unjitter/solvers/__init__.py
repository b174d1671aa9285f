"""The nonparametric maximum-likelihood estimate (NPMLE), for each likelihood."""
