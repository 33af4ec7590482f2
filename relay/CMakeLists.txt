sluice_module(relay USES sluice_catalog)
