sluice_module(meta USES sluice_target sluice_rpc PkgConfig::jansson)
