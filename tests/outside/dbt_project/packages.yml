packages: [{local: helpers}]
