sluice_module(stream USES sluice_relay sluice_catalog PkgConfig::xxhash)
