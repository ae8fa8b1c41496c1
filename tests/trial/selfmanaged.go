package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
)

func (w *world) createSelfManaged(ctx context.Context) error {
	userData, err := w.userData(ctx)
	if err != nil {
		return err
	}
	if err := w.createTemplate(ctx, w.before[0].running, userData); err != nil {
		return err
	}
	w.selfManaged = resource{"aws:autoscaling:Group", properties{
		"namePrefix": w.name + "-asg-", "launchTemplate": properties{"id": w.template, "version": "1"}, "vpcZoneIdentifiers": w.model.Subnets,
		"minSize": nodes, "desiredCapacity": nodes, "maxSize": 2 * nodes,
		"tags": []properties{
			{"key": "kubernetes.io/cluster/" + w.Cluster, "value": "owned", "propagateAtLaunch": true},
			{"key": poolKey, "value": w.name, "propagateAtLaunch": true},
		},
	}}
	if err := w.up(ctx); err != nil {
		return err
	}
	joined := w.await(ctx, patience, func(now []group) bool {
		found, _ := w.nodesOf(ctx, now[len(now)-1].running, "") // an error finds none
		return len(found) == nodes
	})
	return expect(joined, "its instances have not joined the cluster")
}

// userData is eksroll's, so that the trial tries that too.
func (w *world) userData(ctx context.Context) (string, error) {
	network := w.cluster.KubernetesNetworkConfig
	w.outputs["userData"] = properties{"fn::invoke": properties{"function": "eksroll:index:getNodeUserData", "return": "userData", "arguments": properties{
		"amiType": w.managed.Inputs["amiType"], "customAmi": true, "clusterName": w.Cluster, "clusterEndpoint": w.cluster.Endpoint,
		"clusterCertificateAuthority": w.cluster.CertificateAuthority.Data, "clusterServiceCidr": cmp.Or(network.ServiceIpv6Cidr, network.ServiceIpv4Cidr),
		"kubeletArgs": []string{
			fmt.Sprintf("--node-labels=%s=%s,%s=true", poolKey, w.name, corev1.LabelNodeExcludeBalancers),
			fmt.Sprintf("--register-with-taints=%s=%s:NoSchedule", poolKey, w.name),
		},
	}}}
	if err := w.up(ctx); err != nil {
		return "", err
	}
	printed, err := w.cli(ctx, "stack", "output", "userData").Output()
	return strings.TrimSpace(string(printed)), err
}

// createTemplate copies the image, the instance profile and the security groups that EKS has given the trial's managed nodes.
func (w *world) createTemplate(ctx context.Context, managed []string, userData string) error {
	if len(managed) == 0 {
		return errors.New("the managed group has no instance to copy")
	}
	described, err := w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: managed[:1]})
	if err != nil {
		return err
	}
	model := described.Reservations[0].Instances[0]
	data := &ec2types.RequestLaunchTemplateData{
		ImageId: model.ImageId, InstanceType: instanceType, UserData: &userData,
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Arn: model.IamInstanceProfile.Arn},
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpTokens: ec2types.LaunchTemplateHttpTokensStateRequired, HttpPutResponseHopLimit: aws.Int32(1),
		},
	}
	for _, g := range model.SecurityGroups {
		data.SecurityGroupIds = append(data.SecurityGroupIds, aws.ToString(g.GroupId))
	}
	// Cut short, the call could make a template whose id the clean-up never learns.
	created, err := w.ec2.CreateLaunchTemplate(context.WithoutCancel(ctx), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &w.name, LaunchTemplateData: data})
	if err == nil {
		w.template = created.LaunchTemplate.LaunchTemplateId
	}
	return err
}

func (w *world) deleteTemplate(ctx context.Context) error {
	if w.template == nil {
		return nil
	}
	if _, err := w.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: w.template}); err != nil {
		return fmt.Errorf("deleting the launch template %s: %w", w.name, err)
	}
	w.template = nil
	return nil
}

// retire waits for the last instance to end, so that the next roll stays within the number that the trial has announced.
func (w *world) retire(ctx context.Context) error {
	if err := w.edit(&w.managed, properties{"scalingConfig": sizes(0)})(ctx); err != nil {
		return err
	}
	return expect(w.await(ctx, 2*patience, func(now []group) bool { return len(now[0].instances) == 0 }), "the managed group keeps an instance")
}
