// Handlers for the keyboard.

/** Keys pressed with a modifier are the notebook's and the browser's. */
export function isChord(event: KeyboardEvent): boolean {
  return event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
}

/** Whether the key goes to a field in which the user is writing. */
export function isTyping({ target }: Event): boolean {
  return (target as Element).matches("input:not([type='checkbox'], [type='range']), textarea");
}

/** A key handler for the keys that `actions` names. */
export function keys(actions: Record<string, (event: KeyboardEvent) => void>) {
  return (event: KeyboardEvent) => {
    if (!Object.hasOwn(actions, event.key) || isChord(event)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](event);
  };
}

/** A key handler that calls `move` with -1 for the key `back` and with 1 for `forth`. */
export function arrows(move: (step: number) => void, back = "ArrowUp", forth = "ArrowDown") {
  return keys({ [back]: () => move(-1), [forth]: () => move(1) });
}
