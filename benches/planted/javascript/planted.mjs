/** @type {string} */
export const PLANTED = "none";
