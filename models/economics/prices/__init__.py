"""What managed APIs charge: the quantities that they bill, their rates and the list prices."""
