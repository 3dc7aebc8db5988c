module example.invalid/kinds

go 1.24
