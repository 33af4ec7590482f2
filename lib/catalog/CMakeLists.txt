sluice_module(catalog USES sluice_fit sluice_config)
