// Gaining and losing trust in the pairing.
#include "parser/session.h"

namespace keyheat {

using Start = PairingValidator::Start;

[[gnu::noinline]] void Session::on_reply_boundary(const Arrival& arrival) {
  if (state_->pairing == Pairing::kTrusted || awaits_reply(arrival.received) || replies_to_skip_ > 0) return;
  validator_.on_drained(arrival.ended);
  apply_verdict(arrival.ended);
}

void Session::on_tick(Nanos now) {
  // A reply may take minutes, and the access must not wait for it. Those emitted before are at the front.
  const std::span<Request> requests = queue_.requests();
  for (auto request = requests.rbegin(); request != requests.rend(); ++request) {
    if (request->keys > 0 && queue_.keys(*request).back().is_counted) break;
    emit_accesses_early(*request);
    request->is_fast = false;
  }
  if (state_->pairing == Pairing::kTrusted || !state_->is_synced()) return;
  apply_verdict(now);
  const bool may_wait = front_is_trusted() || (!queue_.empty() && queue_.front().command->blocks);
  if (state_->pairing != Pairing::kTrusted && validator_.is_stuck(now) && !may_wait)
    on_replies_lost(Start::kMidStream);
}

void Session::apply_verdict(Nanos now) {
  if (!state_->is_synced()) return;
  const PairingValidator::Verdict verdict = validator_.verdict(now);
  if (verdict == PairingValidator::Verdict::kTrusted) trust();
  if (verdict != PairingValidator::Verdict::kRefuted) return;
  if (state_->refutations < PairingValidator::kMaxRefutations) ++state_->refutations;
  distrust(Start::kMidStream);
}

void Session::settle_pairing() {
  if (state_->pairing == Pairing::kTrusted) return;
  if (state_->is_synced() && validator_.is_plausible()) return trust();
  if (!held_replies_.empty()) on_replies_lost(Start::kAfterLoss);
}

// Emits the replies that were held back.
void Session::trust() {
  state_->pairing = Pairing::kTrusted;
  state_->refutations = 0;
  state_->has_lost_messages = false;
  holds_write_reply_ = false;
  held_replies_.emit(state_->peer, sink_);
  for (Request& request : queue_.requests()) request.is_trusted = true;
}

// Discards the replies that were held back, and starts to validate again.
void Session::distrust(Start start) {
  state_->pairing = std::min(state_->pairing, Pairing::kValidating);
  state_->has_lost_messages = start == Start::kAfterLoss;
  validator_ = PairingValidator(start, state_->refutations);
  const size_t answers = held_replies_.discard(state_->peer, state_->is_synced() ? &sink_ : &held_requests_);
  (state_->is_synced() ? health_[Stat::kUnpairedCommands] : held_unpaired_) += answers;
  if (!front_is_trusted()) drop_transaction();
  if (std::exchange(holds_write_reply_, false)) report_lost_write();
}

void Session::on_requests_accepted() {
  held_requests_.emit(state_->peer, sink_);
  health_[Stat::kUnpairedCommands] += std::exchange(held_unpaired_, 0);
  if (std::exchange(held_lost_write_, false)) report_lost_write();
  if (state_->pairing == Pairing::kTrusted) trust();
}

uint64_t Session::on_requests_rejected(Start start) {
  on_replies_lost(start);
  const uint64_t bytes = held_requests_.command_bytes();
  held_requests_.discard(state_->peer, nullptr);
  held_unpaired_ = 0;
  held_lost_write_ = false;
  state_->reply_mode = ReplyMode::kOn;
  return bytes;
}

void Session::on_requests_lost(Start start) {
  settle_pairing();
  // Trusted requests stay in the queue, since their replies come before those of the lost ones.
  if (!queue_.empty() && !queue_.requests().back().is_trusted) drop_unanswered();
  distrust(start);
}

void Session::on_replies_lost(Start start) {
  drop_unanswered();
  replies_to_skip_ = 0;
  state_->is_subscribed = false;  // The reply to UNSUBSCRIBE may be among the lost.
  distrust(start);
}

void Session::on_close() {
  // The server discards an open transaction, a command that is still blocked, and all that waits behind it.
  if (queue_.empty()) transaction_.pop_all();
  if (queue_.empty() || !queue_.front().command->blocks || replies_to_skip_ > 0) return;
  holds_write_reply_ = false;
  drop_unanswered(false);
}

// Empties the queue. Its commands count as unpaired.
void Session::drop_unanswered(bool may_have_run) {
  mget_.is_open = exec_.is_open = false;
  drop_transaction();
  if (may_have_run && queue_.has_write()) report_lost_write();
  for (; !queue_.empty(); queue_.pop()) {
    const Request& request = queue_.front();
    emit_unanswered(request);
    if (request.command->role == Role::kSelect) state_->database = kUnknownDatabase;
    if (request.command->role == Role::kClient || request.command->role == Role::kHello)
      apply_to_connection(queue_, request);
    if (!request.is_silent) ++(is_accepted(request) ? health_[Stat::kUnpairedCommands] : held_unpaired_);
  }
}

void Session::drop_transaction() {
  if (transaction_.has_write()) report_lost_write();
  transaction_.pop_all();
}

// Frees the queue but keeps the pairing, by skipping as many replies as it held requests.
void Session::shed_unanswered() {
  if (mget_.is_open || exec_.is_open) return on_replies_lost(Start::kAfterLoss);
  replies_to_skip_ += static_cast<size_t>(std::ranges::count(queue_.requests(), false, &Request::is_silent));
  drop_unanswered();
}

void Session::report_lost_write() {
  if (state_->is_synced() || front_is_trusted()) {
    sink_.on_possible_lost_write(state_->peer);
  } else {
    held_lost_write_ = true;
  }
}

}  // namespace keyheat
