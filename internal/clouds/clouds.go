// Package clouds states what Karpenter's providers for real clouds do: which conditions they repair, and how much of
// a machine they leave to pods. All of it was read in their source or documentation; none was observed in a cloud.
package clouds

import "k8s.io/apimachinery/pkg/runtime/schema"

// The API groups of the providers' NodeClasses.
const (
	AWSGroup      = "karpenter.k8s.aws"
	AutoModeGroup = "eks.amazonaws.com"
	AzureGroup    = "karpenter.azure.com"
	GCPGroup      = "karpenter.k8s.gcp"
	KWOKGroup     = "karpenter.kwok.sh"
)

// Cloud names a provider whose behaviour is known. The zero value is any other.
type Cloud string

// The known clouds.
const (
	// AWS is karpenter-provider-aws v1.15.2.
	AWS Cloud = "aws"
	// AutoMode is EKS Auto Mode. Its source is not published, so it follows AWS unless its documentation differs.
	AutoMode Cloud = "eks-auto-mode"
	// Azure is karpenter-provider-azure, as it is on Karpenter v1.14.
	Azure Cloud = "azure"
	// KWOK is the fake cloud as itself.
	KWOK Cloud = "kwok"
)

// Of returns the cloud that a kind of NodeClass belongs to.
func Of(class schema.GroupKind) Cloud {
	return map[string]Cloud{AWSGroup: AWS, AutoModeGroup: AutoMode, AzureGroup: Azure, KWOKGroup: KWOK}[class.Group]
}

// IsEC2 reports whether the cloud's machines are EC2 instances.
func (c Cloud) IsEC2() bool { return c == AWS || c == AutoMode }

// AzureNoticeSeconds is how long an Azure VM outlives its spot notice.
const AzureNoticeSeconds = 30
