"""The serving model, which predicts the speed and capacity of a model on given hardware."""
