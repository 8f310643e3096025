#include "base/invariant.h"
#include "catalog/commit/commits.h"
#include "metastore/stores/queue/waiting.h"
#include "metastore/stores/queue/work.h"
#include "queue/commit_tickets.h"
#include "queue/dispatcher.h"
#include "queue/leases.h"

namespace lochan::queue {
namespace {

Leased read_leased(catalog::Lake& lake, const LeaseId& lease) {
  return lake.metastore.read([&](Transaction& transaction) { return Leased(lake, transaction, lease); });
}

catalog::ChangeSet changes_of(const LeaseId& lease, const Work& work, const work::Step& step,
                              const Settings& settings) {
  catalog::ChangeSet changes{.id = commit_id_of(lease, step.ticket), .undo_days = settings.undo_days};
  if (step.change) changes.writes.push_back({.target = target_of(work), .change = *step.change});
  for (const work::NamedChange& each : step.tables)
    changes.writes.push_back({.target = named_target(work, {.table = each.table}), .change = each.change});
  return changes;
}

}  // namespace

void Dispatcher::report_progress(const LeaseId& lease, work::ProgressReport report) {
  lake_.metastore.read([&](Transaction& transaction) { leased_work(transaction, lease); });
  {
    const std::scoped_lock lock(progress_mutex_);
    unsaved_progress_.emplace_back(lease, std::move(report));
  }
  lake_.metastore.signals().signal(progress_topic);
}

bool Dispatcher::save_progress() {
  std::unique_lock lock(progress_mutex_);
  const auto reports = std::exchange(unsaved_progress_, {});
  lock.unlock();
  if (reports.empty()) return false;
  lake_.metastore.write(
      [&](Transaction& transaction) {
        for (const auto& [lease, report] : reports) {
          const auto work = stores::find_leased(transaction, lease);
          if (!work) continue;
          if (report.permille) stores::set_progress(transaction, work->id, *report.permille / 1000.0);
          if (report.copying) handlers_.at(work->kind)->note_copying(transaction, *work, *report.copying);
          if (const std::int64_t added = log(transaction, *work, report.log, report.log_offset); added > 0)
            stores::set_logged_bytes(transaction, work->id, work->logged_bytes + added);
        }
      },
      metastore::Flush::later);
  return true;
}

// A report may repeat lines, or come after one that was lost. Returns the number of bytes that were new.
std::int64_t Dispatcher::log(Transaction& transaction, const Work& work, std::string_view text, std::int64_t offset) {
  const std::int64_t known = work.logged_bytes - offset;
  if (known < 0 || known >= std::ssize(text)) return 0;
  handlers_.at(work.kind)->log(transaction, work, text.substr(known));
  return std::ssize(text) - known;
}

model::Settlement Dispatcher::finish(const LeaseId& lease, const work::Finish& finish) {
  const auto end_work = [&](Transaction& transaction) {
    if (finish.ticket) redeem_ticket(transaction, lease, *finish.ticket);
    const Work work = leased_work(transaction, lease);
    log(transaction, work, finish.log, 0);
    end(transaction, work, finish.report);
  };
  return settle(lease, finish.ticket, [&] {
    if (!finish.report.change) {
      lake_.metastore.write(end_work);
      return;
    }
    const auto [work, actor] = read_leased(lake_, lease);
    catalog::ChangeSet changes{.id = commit_id_of(lease, finish.ticket.value_or(work::Ticket())),
                               .undo_days = settings_.undo_days};
    changes.writes.push_back({.target = target_of(work, finish.named_target), .change = *finish.report.change});
    catalog::apply(lake_, actor, changes, end_work);
  });
}

model::Settlement Dispatcher::commit(const LeaseId& lease, const work::Step& step, const Also& also) {
  const auto go_on = [&](Transaction& transaction) {
    redeem_ticket(transaction, lease, step.ticket);
    if (also) also(transaction, leased_work(transaction, lease));
  };
  return settle(lease, step.ticket, [&] {
    if (!step.change && step.tables.empty()) {
      lake_.metastore.write(go_on);
      return;
    }
    const auto [work, actor] = read_leased(lake_, lease);
    catalog::apply(lake_, actor, changes_of(lease, work, step, settings_), go_on);
  });
}

model::Settlement Dispatcher::settle(const LeaseId& lease, const std::optional<work::Ticket>& ticket,
                                     const std::function<void()>& attempt) {
  try {
    if (ticket) return settle_ticket(lake_.metastore, lease, *ticket, attempt);
    attempt();
    return {};
  } catch (const BrokenInvariant& fault) {
    // With the lease gone no repetition can be refused either, so the worker keeps all its files.
    lake_.metastore.write([&](Transaction& transaction) {
      if (const auto work = stores::find_leased(transaction, lease)) end(transaction, *work, failure_report(fault));
    });
    throw;
  }
}

void Dispatcher::end(Transaction& transaction, const Work& work, const work::Report& report) {
  const bool was_queued = stores::remove(transaction, work.id);
  invariant(was_queued, "work ends once");
  handlers_.at(work.kind)->finish(transaction, actor_of(lake_, transaction, work), work, report);
  transaction.signal(work.id.text());
  transaction.signal(ended_topic);
  // The slot that is free now may be unable to take a query that this one held back.
  if (work.is_limited && stores::has_limited_work_waiting(transaction, work.principal_id))
    transaction.signal(work_topic);
}

}  // namespace lochan::queue
