/* Where a check waits for its rates, for busy servers and for lagging replicas. */
#include "checker/scan/check_private.h"
#include "lib/base/lock.h"

enum {
    LOAD_INTERVAL_MS = 1000,
    POLL_MS = 100,
};

static ThrottleAmount amount_of(const CheckTable *table, uint64_t rows)
{
    return (ThrottleAmount){rows, rows * check_table_row_bytes(table)};
}

bool check_pay(const Check *check, const CheckTable *table, uint64_t rows, GError **error)
{
    return check_pace_pay(check->options.pace, amount_of(table, rows), check->stop, error);
}

static bool is_poll_due(Check *check, ServerLoad *load)
{
    LOCK_SCOPE(&check->lock);
    bool due = clock_now_ms() >= load->next_poll_ms;
    if (due)
        load->next_poll_ms = clock_now_ms() + LOAD_INTERVAL_MS;
    return due;
}

/* Through the check's own readers, as a server may be PostgreSQL. */
static bool poll_load(Scanner *scanner, const CheckServer *server, unsigned limit, GError **error)
{
    Check *check = scanner->check;
    ServerLoad *load = &check->loads[server->index];
    if (limit == 0 || !is_poll_due(check, load))
        return true;
    unsigned running = 0;
    Reader *reader = readers_get(scanner->readers, server, error);
    if (!reader || !reader->ops->load(reader, limit, &running, error))
        return false;
    LOCK_SCOPE(&check->lock);
    load->running = running;
    return true;
}

static bool take_turn(Check *check, const CheckServer *server, unsigned limit, ThrottleAmount piece)
{
    ServerLoad *load = &check->loads[server->index];
    LOCK_SCOPE(&check->lock);
    if (limit == 0 || load->running <= limit) {
        load->trickle = (Trickle){0};
        return true;
    }
    throttle_note_busy(check_pace_throttle(check->options.pace),
                       server->side == SIDE_SOURCE ? server->name : NULL, load->running, limit);
    if (trickle_delay_ms(&load->trickle, clock_now_ms()) > 0)
        return false;
    trickle_charge(&load->trickle, piece);
    return true;
}

static bool wait_for_turn(Scanner *scanner, const CheckServer *server, ThrottleAmount piece,
                          GError **error)
{
    Check *check = scanner->check;
    for (;;) {
        unsigned limit = check_pace_in_force(check->options.pace, 0).busy_threads;
        if (!poll_load(scanner, server, limit, error))
            return false;
        if (take_turn(check, server, limit, piece))
            return true;
        if (!cancel_sleep(check->stop, POLL_MS, error))
            return false;
    }
}

static bool is_first_on_server(const CheckTable *table, unsigned index)
{
    for (unsigned i = 0; i < index; i++)
        if (check_table_nth_part(table, i)->server == check_table_nth_part(table, index)->server)
            return false;
    return true;
}

bool scanner_give_way(Scanner *scanner, const CheckTable *table, uint64_t rows, GError **error)
{
    Check *check = scanner->check;
    for (unsigned i = 0; i < check_table_part_count(table); i++)
        if (is_first_on_server(table, i) &&
            !wait_for_turn(scanner, check_table_nth_part(table, i)->server, amount_of(table, rows),
                           error))
            return false;
    return throttle_wait_for_replicas(check_pace_throttle(check->options.pace), check->stop, error);
}
