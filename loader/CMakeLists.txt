sluice_module(loader USES sluice_shard)
