sluice_module(syncer USES sluice_meta)
