sluice_module(target USES sluice_stream sluice_throttle)
