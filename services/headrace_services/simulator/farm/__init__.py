"""A small farm platform behind stand-ins for an NGSI-LD broker and for Open-Meteo."""
