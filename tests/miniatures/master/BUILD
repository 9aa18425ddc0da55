platform(name = "here")
