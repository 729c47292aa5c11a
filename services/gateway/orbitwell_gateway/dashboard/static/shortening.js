// Showing the start of a long text.

const CHARACTERS = 300;

export const shortened = (text) => (text.length > CHARACTERS ? `${text.slice(0, CHARACTERS).replace(/\p{Cs}$/u, "")}…` : text);
