import base from "./base.css";
import graph from "./graph.css";
import shell from "./shell.css";
import views from "./views.css";

export const styles = [base, shell, views, graph].join("\n");
