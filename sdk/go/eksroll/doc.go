// Replace Amazon EKS node groups, managed or not, without an outage.
package eksroll
