def bystanders(r): pass
footprint=scan=bystanders
