"""DM's own dmctl, whose calls are understood or refused by name, and never misread."""
import grpc
import pytest

from harness import api

TODAY, DM_1 = "grpc-go/1.64.1", "grpc-go/1.25.1"


def text(number, value):
    return bytes([number << 3 | 2, len(value)]) + value.encode()


def varint(number, value):
    return bytes([number << 3, value])


def call(cluster, method, request, agent=""):
    options = [("grpc.enable_http_proxy", 0), ("grpc.primary_user_agent", agent)]
    with grpc.insecure_channel(cluster.master.address, options) as channel:
        return channel.unary_unary(f"/pb.Master/{method}")(request, timeout=60)


def test_calls_that_todays_dm_numbers_otherwise_are_refused_by_name(idle_cluster):
    master = idle_cluster.master.start()
    lock = text(1, "test-`db`.`t`")
    for method, request, agent in (
            ("UnlockDDLLock", lock + varint(4, 1), TODAY),  # skip
            ("UnlockDDLLock", lock + varint(4, 1), ""),
            ("UnlockDDLLock", lock + varint(4, 2), ""),  # exec
            ("UnlockDDLLock", lock + varint(3, 1), ""),  # its forceRemove
            ("UnlockDDLLock", lock + varint(4, 2) + text(5, "mysql-01"), ""),
            ("StartTask", text(1, "name: test") + text(4, "2021-10-21 00:01:00"), ""),
            ("QueryStatus", b"", TODAY),
            ("ShowDDLLocks", b"", TODAY)):
        with pytest.raises(grpc.RpcError) as refusal:
            call(idle_cluster, method, request, agent)
        assert "dmctl of DM 2.0 and later" in refusal.value.details(), (method, request)
    assert "[AUDIT]" not in master.log()

    replies = api.messages()
    members = call(idle_cluster, "ListMember", b"", TODAY)
    assert replies.ListMemberResponse.FromString(members).result
    for agent in DM_1, f"grpcurl/1.9.3 {TODAY}":
        status = call(idle_cluster, "QueryStatus", b"", agent)
        assert replies.QueryStatusListResponse.FromString(status).result
    call(idle_cluster, "UnlockDDLLock", lock + varint(4, 1), DM_1)
    assert '"forceRemove": true' in master.log()
