import { showValues } from "../../../hooks/src/model/hidden.js";

// For the code that tests call directly. A command that they start hides values, as it does for users.
showValues();
