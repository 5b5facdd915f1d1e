// What `init` lets a model do unasked: nothing that runs a command, or writes a file of the model's choice.

export const ALLOWED_TOOLS = [
  'state_brief',
  'state_get',
  'state_set',
  'state_edit',
  'state_log',
  'state_conflicts',
  'claim',
  'lease',
  'coordination_list',
  'rate',
];

/** For Claude Code. Not `rate take`, which can run a command. */
export const ALLOWED_COMMANDS = [
  'brief',
  'get',
  'log',
  'report',
  'status',
  'conflicts',
  'set',
  'unset',
  'append',
  'incr',
  'undo',
  'resolve',
  'merge',
  'claim',
  'lease acquire',
  'lease renew',
  'lease release',
  'lease list',
  'rate pause',
];
