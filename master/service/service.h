/* Serves each command of master/api/api.h as a method of pb.Master. */
#pragma once
#include "master/api/api.h"

/* master outlives the server that is started with this. */
RpcService api_service(Master *master);
