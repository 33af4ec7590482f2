sluice_module(ctl PROGRAM dmctl USES sluice_master PkgConfig::edit)
