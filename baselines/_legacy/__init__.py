"""Reading the model files of OpenAI Baselines, with neither TensorFlow nor joblib."""
