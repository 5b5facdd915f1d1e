// The library: what docs/library.md names, and the types of its arguments and answers.

import './setup/unbundled.js';

export type { Brief, BriefOptions } from './brief/brief.js';
export { type Claim, type ClaimOptions, type OnceResult, OutcomeUnknown } from './coordination/claims.js';
export type { Stats, Status } from './coordination/health.js';
export type { Lease, LeaseOptions } from './coordination/leases.js';
export { guard } from './hooks/guard.js';
export { type HookOptions, hook } from './hooks/hook.js';
export type { Rescue } from './merge/apply.js';
export type { MergeResult } from './merge/result.js';
export type { Duration, Moment } from './model/duration.js';
export { type ErrorKind, HermesError, type Problem } from './model/errors.js';
export { type Plain, toJson } from './model/plain.js';
export type { Value } from './model/value.js';
export type { ConflictAnswer, ConflictOptions } from './query/conflicts.js';
export type { Answer } from './query/current.js';
export type { GetAnswer, GetOptions } from './query/get.js';
export type { LogFilter } from './query/log.js';
export type { ChangeInfo, FieldChange } from './report/changes.js';
export type { ConflictInfo, ConflictSide } from './report/conflicts.js';
export type { Loss } from './report/losses.js';
export type { Suggestion } from './report/suggestions.js';
export type { ImportResult } from './setup/import.js';
export type { InitOptions, InitResult } from './setup/init.js';
export type { ResolveOptions, ResolveResult } from './setup/resolve.js';
export { type HermesState, type OpenOptions, open } from './state.js';
export type { WatchOptions } from './watch/watch.js';
export type { Assignments, Input } from './write/assignments.js';
export type { FileWriteOptions, LockTarget } from './write/files.js';
export { word } from './write/operations.js';
export type { WriteOptions, WriteResult } from './write/turn.js';
export type { UndoOptions, UndoResult } from './write/undo.js';
