"""The `weather` Source: Open-Meteo to the bus, and the latest hour to an NGSI-LD broker."""

from headrace_services.weather_worker.adapter import WeatherAdapter

__all__ = ["WeatherAdapter"]
