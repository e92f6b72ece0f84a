"""The one model type: factors, terms, prediction and its JSON form."""
