// The library: what docs/library.md names, and the types of its arguments and answers.

export type { Brief, BriefOptions } from './brief/brief.js';
export { type Claim, type ClaimOptions, type OnceResult, OutcomeUnknown } from './coordination/claims.js';
export type { Stats, Status } from './coordination/health.js';
export type { Lease, LeaseOptions } from './coordination/leases.js';
export type { Rescue } from './merge/apply.js';
export type { Answer, GetAnswer, GetOptions } from './merge/get.js';
export type { FieldChange } from './merge/into.js';
export type { Loss } from './merge/losses.js';
export type { ConflictAnswer, ConflictOptions, LogFilter } from './merge/queries.js';
export type { ChangeInfo, ConflictInfo, ConflictSide, MergeResult } from './merge/results.js';
export type { Suggestion } from './merge/suggestions.js';
export { type ErrorKind, HermesError, type Problem } from './model/errors.js';
export { type Plain, toJson } from './model/plain.js';
export type { Value } from './model/value.js';
export type { Duration, Moment } from './project/duration.js';
export { guard } from './setup/guard.js';
export type { ImportResult } from './setup/import.js';
export type { InitOptions, InitResult } from './setup/init.js';
export type { ResolveOptions, ResolveResult } from './setup/resolve.js';
export { type HermesState, type OpenOptions, open } from './state.js';
export type { WatchOptions } from './watch/watch.js';
export type { FileWriteOptions, LockTarget } from './write/files.js';
export { type Assignments, type Input, word } from './write/operations.js';
export type { WriteOptions, WriteResult } from './write/turn.js';
export type { UndoOptions, UndoResult } from './write/undo.js';
