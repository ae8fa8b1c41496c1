// Replace Amazon EKS managed node groups without an outage.
package eksroll
