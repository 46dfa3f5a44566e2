"""The experiments behind `morph bench`. They run the product as users do."""
