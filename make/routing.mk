# What the Python tests of cluster clients and of a proxy tier run besides the server.

clients: $(NODE_MODULES) $(DEBIAN)/nutcracker/unpacked
