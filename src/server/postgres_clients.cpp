#include "server/postgres_clients.h"

#include <format>

#include "base/invariant.h"
#include "base/log.h"
#include "base/text.h"
#include "catalog/branches/transactions.h"
#include "metastore/stores/catalog/environments.h"
#include "queries/submission.h"
#include "server/http/gate.h"
#include "server/postgres_rows.h"
#include "server/uploads.h"

namespace lochan::server {
namespace {

// Those that exist, as far as the actor can tell.
Texts search_path_for(Transaction& transaction, const Actor& actor, const Texts& wanted) {
  Texts paths;
  for (const std::string& entry : wanted) {
    const std::string& path = entry == "$user" ? actor.caller.name : entry;
    const auto is_known = [&] {
      return stores::find_namespace(transaction, actor.environment.namespace_branch(), path) &&
             (actor.caller.may(Action::read_namespace, actor.scope(path)) ||
              !catalog::readable_tables(transaction, actor, path).empty());
    };
    if (path == model::public_schema || path == model::temporary_schema || is_known()) paths.push_back(path);
  }
  return paths;
}

class QueueBackend final : public pgwire::Backend {
 public:
  QueueBackend(Services& services, const std::string& address) : services_(services) { request_.address = address; }
  ~QueueBackend() override { roll_back(); }

  std::string sign_in(const std::string& user, const std::string& password, const std::string& database) override {
    request_.bearer_token = password;
    environment_ = database;
    try {
      const Actor actor = admitted().actor;
      if (fold_case(actor.caller.name) != fold_case(user))
        throw pgwire::SqlError("28P01", std::format("The token is not that of {}.", excerpt(user)),
                               "The user is the token's principal.");
      return actor.environment.address();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::not_found)
        throw pgwire::SqlError("3D000", error.what(), "The database is an environment in which you have a grant.");
      if (error.kind() == ErrorKind::unauthenticated)
        throw Error(error.kind(), error.what(), "The password is a token; see `lochan token issue`.");
      throw;
    }
  }

  pgwire::Answer run(const std::string& sql, const model::PostgresClient& given, pgwire::Reader reader) override {
    const Call call = admitted();
    const QueryId id = QueryId::make();
    model::PostgresClient client = given;
    const auto discard = [&](const std::string* uri) { services_.scratch.store.discard(*uri); };
    const std::string upload_uri = services_.scratch.of(call.actor.environment).upload(id.text());
    std::unique_ptr<const std::string, decltype(discard)> upload(nullptr, discard);
    if (client.copy && client.may_write) client.upload_uri = upload_uri;
    if (!client.upload_uri.empty() && !client.only_describes) {
      spool_upload(services_, upload_uri, [&](const TakePiece& take) {
        while (const auto piece = reader.take_copied()) take(*piece);
      });
      upload.reset(&upload_uri);
    }
    const auto rows = std::make_shared<PostgresRows>(services_, call.actor,
                                                     submit(call.actor, sql, std::move(client), id), std::move(reader));
    const model::QueryOutcome& outcome = rows->await_outcome();
    for (const model::OpenedTable& table : model::opened_by(outcome).reads) {
      if (transaction_) transaction_->note_read(table.id);
    }
    if (const auto* write = std::get_if<model::WriteOutcome>(&outcome)) {
      const auto& target = write->statement_target;
      if (transaction_ && target)
        transaction_->note_write(target->table, target->mode == model::WriteMode::insert && write->reads.empty());
      return {.rows_written = write->counts.rows_written.value_or(0)};
    }
    const auto& read = std::get<model::ReadOutcome>(outcome);
    pgwire::Answer answer{
        .columns = read.columns, .parameter_oids = read.parameter_oids, .changed_settings = read.changed_settings};
    if (read.encoded_bytes) answer.read = [rows](std::span<char> buffer) { return rows->read(buffer); };
    return answer;
  }

  void begin() override { transaction_.emplace(); }

  void commit(bool is_serializable) override {
    try {
      if (open_transaction().may_have_written())
        open_transaction().commit(services_.lake, admitted().actor, services_.settings.undo_days, is_serializable);
    } catch (const Error&) {
      roll_back();
      throw;
    }
    roll_back();  // After a commit there is nothing left of it.
  }

  // A transaction that cannot be ended now expires.
  void roll_back() final {
    try {
      if (const auto ended = std::exchange(transaction_, std::nullopt)) ended->roll_back(services_.lake);
    } catch (...) {
      log_error(current_error().what());
    }
  }

  void add_savepoint() override { open_transaction().add_savepoint(); }
  void keep_savepoints(std::size_t count) override { open_transaction().keep_savepoints(count); }
  void roll_back_to(std::size_t savepoint) override {
    open_transaction().roll_back_to(services_.lake, admitted().actor, savepoint);
  }

 private:
  catalog::ClientTransaction& open_transaction() {
    if (!transaction_) break_invariant("a transaction begins before it is used");
    return *transaction_;
  }

  QueryId submit(const Actor& outside, const std::string& sql, model::PostgresClient client, const QueryId& id) {
    const Texts wanted_path = std::move(client.search_path);
    std::optional<catalog::ClientTransaction> next;
    services_.metastore.write(
        [&](Transaction& t) {
          next = transaction_;
          const bool is_within = next && (next->has_started() || !client.only_describes);
          const Actor actor = is_within ? next->enter(t, outside, services_.settings.query_timeout,
                                                      client.may_write && !client.only_describes)
                                        : outside;
          client.search_path = search_path_for(t, actor, wanted_path);
          queries::submit_for_postgres(t, actor, services_.settings, sql, client, id);
        },
        metastore::Flush::later);
    transaction_ = std::move(next);
    return id;
  }

  // At every statement, since the token or the right may have gone.
  Call admitted() {
    access::Refusals refusals;
    Call call{.services = services_, .request = request_, .path = {{"env", environment_}}};
    try {
      authorize(call, Action::submit_query);
    } catch (const Error&) {
      audit_refusals(services_, refusals.noted);
      throw;
    }
    return call;
  }

  Services& services_;
  HttpRequest request_;
  std::string environment_;
  std::optional<catalog::ClientTransaction> transaction_;
};

}  // namespace

PostgresClients::PostgresClients(Services& services, const std::string& wanted_host, int wanted_port, bool may_move,
                                 const std::optional<Certificate>& certificate)
    : host(certificate && !wanted_host.empty() ? wanted_host : "127.0.0.1"),
      listener_([&services](const std::string& address) { return std::make_unique<QueueBackend>(services, address); }) {
  if (certificate) listener_.use_certificate(certificate->chain_file, certificate->key_file);
  try {
    port = listener_.start(host, wanted_port);
  } catch (const Error&) {
    if (!may_move) throw;
    port = listener_.start(host, 0);
  }
}

}  // namespace lochan::server
