"""The scikit-learn API and nothing numerical: parameters in, attributes out."""
