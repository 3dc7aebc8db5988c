PLANTED = "none"
