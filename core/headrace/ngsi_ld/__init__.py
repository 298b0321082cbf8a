"""NGSI-LD brokers: a client, and the subscriptions that Headrace keeps in them."""
