"""MySQL's own replication, between the servers that can stand behind a source."""
from typing import Union

from .process import HOST
from .proxy import Proxy
from .server import PASSWORD, USER, Server


def steer(replica: Server, verb: str) -> None:
    replica.sql(f"{verb} {'REPLICA' if replica.flavor.is_mysql8 else 'SLAVE'}")


def follow(replica: Server, primary: Union[Server, Proxy]) -> None:
    word = "SOURCE" if replica.flavor.is_mysql8 else "MASTER"
    options = {"HOST": f"'{HOST}'", "PORT": str(primary.port), "USER": f"'{USER}'",
               "PASSWORD": f"'{PASSWORD}'", "HEARTBEAT_PERIOD": "0.5"}
    options |= ({"USE_GTID": "current_pos"} if replica.flavor.is_mariadb
                else {"AUTO_POSITION": "1"})
    if replica.flavor.is_mysql8:
        options["GET_SOURCE_PUBLIC_KEY"] = "1"
    replica.sql(f"CHANGE {'REPLICATION SOURCE' if word == 'SOURCE' else 'MASTER'} TO "
                + ", ".join(f"{key if key.startswith('GET') else f'{word}_{key}'} = {value}"
                            for key, value in options.items()))
    steer(replica, "START")


def catch_up(replica: Server, primary: Server) -> None:
    gtids = primary.position().gtid
    wait = "MASTER_GTID_WAIT" if replica.flavor.is_mariadb else "WAIT_FOR_EXECUTED_GTID_SET"
    assert replica.value(f"SELECT {wait}(%s, 90)", [gtids]) == 0


def promote(replica: Server, primary: Server) -> None:
    catch_up(replica, primary)
    steer(replica, "STOP")
