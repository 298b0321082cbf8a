"""The CustomResourceDefinitions, made from the resource models."""
