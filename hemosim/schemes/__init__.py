"""The two ways to step the equations in time. They share the network and the physics."""
