sluice_module(shard USES sluice_syncer)
