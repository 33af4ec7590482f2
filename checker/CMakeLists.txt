sluice_module(checker USES sluice_shard sluice_config sluice_rpc PkgConfig::pq m)
